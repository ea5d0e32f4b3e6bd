from backends.providers import Provider
from backends.ssh_host import SshHost


class Ssh(Provider):
    name = backend = "ssh"
    client = "BatchMode"
    mode = "sandbox"

    def __init__(self, folder, images):
        super().__init__(folder, images)
        self.host = SshHost(folder)

    def stop(self):
        self.host.stop()

    def flags(self):
        return self.host.flags(mode=self.mode)

    def leftovers(self):
        return self.host.leftovers()


class SshMachine(Ssh):
    name = "ssh-machine"
    mode = "machine"
    isolated = False


PROVIDERS = [Ssh, SshMachine]
