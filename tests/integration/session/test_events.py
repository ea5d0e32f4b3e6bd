"""The stream of lines, and the log behind it."""

import json

import pytest

from session.event_stream import Stream, events_of, line


@pytest.fixture
def named(scratch):
    """The flags for a session that is always the same one."""
    (scratch / "spec").write_text('{"app_name": "a", "user_id": "u", "session_id": "s"}')
    return "--spec", scratch / "spec"


def log_of(sandbar):
    return sandbar.home / "sessions/a/u/s/events.jsonl"


def test_each_action_has_one_answer_with_its_cause(sandbar):
    text = ("\ufeff" + line("run", 1, command="echo a").replace("\n", "\r\n") + "\r\n \n"
            + line("null") + line("null", "x") + '{"action":"finish","thought":5}')
    ready, *answers, result = events_of(sandbar("session", input=text))
    assert ready["extras"]["session_id"]
    assert [(event["id"], event["cause"]) for event in answers] == \
        [(2, 1), (4, 3), (6, "x"), (8, 7)]
    assert answers[0]["content"] == "a\n"
    assert (result["extras"]["events"], result["extras"]["error"]) == (8, None)


def test_a_bad_line_gets_an_error_and_the_stream_goes_on(sandbar):
    cases = {"{oops": "invalid JSON", "[]": "object", "{}": "action", '{"action":5}': "action",
             '{"action":"run","args":[]}': "args", '{"action":"run"}': "command",
             '{"id":{},"action":"null"}': "id", "\0\udcff\0": "invalid JSON", "[" * 1000: "deeper",
             line("run", command=5): "command", line("run", command="", timeout="5"): "timeout",
             line("run", command="", timeout=-1): "timeout", line("kill", command_id=1.5): "_id",
             line("run", command="", background="yes"): "background",
             line("run", command="#" * (9 << 20)): "8 MiB", "x" * (33 << 20): "32 MiB"}
    text = "".join(case.strip() + "\n" for case in cases) + line("run", command="echo on")
    _, *errors, last, _ = events_of(sandbar("session", input=text))
    assert [event["cause"] for event in errors] == list(range(1, 2 * len(cases), 2))
    for event, word in zip(errors, cases.values()):
        assert event["observation"] == "error" and word in event["content"], event
    assert last["content"] == "on\n"


def test_a_writer_may_send_everything_before_it_reads(sandbar):
    stream = Stream(sandbar)
    stream.sh("true")
    before = stream.peak_kib()
    text = "".join(line("run", n, command="echo hi") if n % 100 == 0
                   else line("message", n, content=f"note {n} " + "filler " * 20)
                   for n in range(50000))
    stream.process.write(text)
    answers = [stream.process.stdout.read(1 << 20)]
    while b'"cause":49999,' not in b"".join(answers[-2:]):
        answers.append(stream.process.stdout.read(1 << 20))
    lines = b"".join(answers).splitlines()
    assert [json.loads(text)["cause"] for text in lines[:49999]] == list(range(49999))
    stream.rest += lines[-1] + b"\n" * answers[-1].endswith(b"\n")
    assert stream.answer()["cause"] == 49999
    assert stream.do("recall", query="note 31337")["extras"]["memories"][0].startswith("note 31337")
    assert stream.peak_kib() - before < 4096
    assert events_of(stream.process.finish())[-1]["extras"]["events"] == 100004


def test_a_later_run_continues_the_log(sandbar, named):
    sandbar("session", *named, input=line("run", command="echo the Zebra escaped")
            + line("message", content="the weather is fine") + line("message", content="a zebra"))
    stream = Stream(sandbar, *named)
    assert (stream.ready["extras"]["session_id"], stream.ready["extras"]["events"]) == ("s", 6)
    event = stream.do("recall", query="zebra escaped")
    assert event["id"] == 8
    assert event["extras"]["event_ids"] == [2, 1, 5]
    assert event["extras"]["memories"][0].endswith("\nthe Zebra escaped\n")
    assert stream.do("recall", query="giraffe")["extras"]["memories"] == []
    stream.sh("seq 9000; echo ПРИВЕТ; seq 9000")
    assert any("9000\nПРИВЕТ\n1\n" in text
               for text in stream.do("recall", query="привет")["extras"]["memories"])

    second = sandbar("session", *named, check=False)
    assert second.returncode != 0 and "in use" in second.stdout + second.stderr
    stream.process.finish().assert_ok()
    header, *events = map(json.loads, log_of(sandbar).read_text().splitlines())
    assert header == {"sandbar_events": 1}
    assert [event["id"] for event in events] == list(range(1, 15))


def test_a_log_that_was_cut_opens_up_to_its_last_whole_event(sandbar, named):
    sandbar("session", *named, input=line("null") * 2)
    whole = log_of(sandbar).read_bytes()
    for damaged, kept in ((whole[:-9], 3), (whole + b"\0" * 70000 + b"\n", 4), (whole[:5], 0)):
        log_of(sandbar).write_bytes(damaged)
        assert events_of(sandbar("session", *named, input=line("null")))[1]["cause"] == kept + 1
        assert len([json.loads(text) for text in log_of(sandbar).open()]) == 1 + kept + 2

    log_of(sandbar).write_text('{"sandbar_events":2}\n')
    newer = sandbar("session", *named, check=False)
    assert newer.returncode != 0 and "version" in newer.stdout + newer.stderr
    assert log_of(sandbar).read_text() == '{"sandbar_events":2}\n'


def test_a_lost_sandbox_ends_the_action(sandbar):
    name = sandbar.up()
    stream = Stream(sandbar, "--attach", name)
    stream.start("read <$(mkfifo /tmp/go; echo /tmp/go); echo begun; sleep 99")
    stream.send("run",
                command="until [ -p /tmp/go ]; do :; done; echo part; echo >/tmp/go; sleep 99")
    assert stream.next()["content"] == "begun\n"
    sandbar("kill", name)
    event = stream.answer()
    assert event["extras"]["code"] == "sandbox_lost" and event["content"].endswith("part\n")
    assert stream.process.finish().returncode != 0


def test_an_attached_session_ends_only_its_own_commands(sandbar):
    name = sandbar.up()
    other = int(sandbar.exec(name, "sleep", "1111", flags=["-d"]).stdout)
    stream = Stream(sandbar, "--attach", name)
    stream.start("sleep 2222")
    stream.refused("kill", command_id=other)
    assert stream.sh("pwd") == "/workspace\n"
    stream.process.finish().assert_ok()
    listing = sandbar.exec(name, "ps").stdout
    assert "1111" in listing and "2222" not in listing
