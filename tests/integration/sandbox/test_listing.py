"""ps, inspect, --help and --version."""

import json
import re


def test_ps_lists_the_newest_first_and_the_stopped_on_request(sandbar):
    sandbar("run", "--name", "old", "-l", "team=red", "base", "sh", "-c", "exit 3 #\x1b[2J\n",
            check=False)
    sandbar.up("--name", "new", "--label", "team=blue")
    assert sandbar("ps", "-q").lines == ["new"]
    assert sandbar("ps", "-aq").lines == ["new", "old"]

    header, new, old = sandbar("ps", "-a").lines
    assert header.split()[-3:] == ["STATUS", "PORTS", "NAMES"]
    assert " Up " in new and " Exited (3) " in old and "\x1b" not in old
    rows = [json.loads(line) for line in sandbar("ps", "-a", "--format", "json").lines]
    assert [(row["Names"], row["State"], row["Image"], row["Labels"]) for row in rows] == [
        ("new", "running", "base", "team=blue"), ("old", "exited", "base", "team=red")]
    assert sandbar("ps", "--format", r"{{.Names}}\t{{ .State }}").lines == ["new\trunning"]

    for filters, names in [(["label=team"], ["new", "old"]), (["label=team=red"], ["old"]),
                           (["status=exited"], ["old"]), (["name=^ne", "name=ld$"], ["new", "old"]),
                           (["name=^ew"], []), (["name=new", "label=team=red"], [])]:
        assert sandbar("ps", "-aq", *(f"--filter={each}" for each in filters)).lines == names


def test_inspect_gives_the_options_back(sandbar, scratch):
    name = sandbar.up("-m", "1.5g", "--cpus", ".25", "-e", "A=\"é\"", "-u", "7:8", "-w", "/w",
                      "-l", "k=1", "-l", "k=2", "-v", f"{scratch}://v/./:ro")
    [found] = sandbar("inspect", name).json()
    assert (found["Name"], found["State"]["Status"]) == (name, "running")
    assert "A=\"é\"" in found["Config"]["Env"]
    assert [found["Config"][key] for key in ("User", "WorkingDir", "Labels")] == \
        ["7:8", "/w", {"k": "2"}]
    assert [found["HostConfig"][key] for key in ("Memory", "NanoCpus")] == [3 << 29, 250000000]
    assert [(m["Source"], m["Destination"], m["RW"]) for m in found["Mounts"]] == \
        [(str(scratch), "/v", False)]
    assert sandbar("inspect", "-f", "{{.State.Running}} {{json .Name}}", name).lines == \
        [f'true "{name}"']
    assert sandbar("inspect", name, "nope", check=False).assert_error("nope").json() == [found]


def test_an_id_serves_as_a_name(sandbar):
    sandbar.up()
    short = sandbar("ps").lines[1].split()[0]
    assert sandbar.exec(short, "hostname").lines == [short]
    sandbar("rm", "-f", short)
    assert not sandbar.entries()


def test_the_sandbox_verbs_have_help_with_an_example(sandbar):
    assert re.fullmatch(r"sandbar version \d+\.\d+\.\d+\n", sandbar("--version").stdout)
    listed = re.findall(r"^  (\w+)  ", sandbar("--help").stdout, re.MULTILINE)
    for verb in ("run", "up", "exec", "ps", "inspect", "stop", "rm"):
        assert verb in listed
        assert re.search(rf"\n  .*sandbar {verb}", sandbar(verb, "--help").stdout), verb
