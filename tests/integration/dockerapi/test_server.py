"""The socket, and HTTP on it."""


def test_both_clients_agree_on_a_version(serve):
    assert serve.client.ping()
    assert serve("version", "--format", "{{.Server.Os}}").stdout == "linux\n"
