# The distribution's programs that go inside sandboxes.
