import orjson

from stream.outputs import read_dead_letter

TRACE = ("traceparent", b"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")


def test_dead_letters_are_labelled_once_when_the_setting_is_mended(rig):
    for number in range(200):
        rig.put({"id": number, "body": f"good morning {number}"}, key=b"%d" % number, headers=[TRACE])
    rig.put(b"not JSON", partition=0)
    worker = rig.worker()
    rig.settle()
    worker.stop()
    rig.put(b"from someone else", topic=rig.settings.dead_topic)
    rig.flush()

    def redrive(**settings):
        result = rig.command("redrive", **settings)
        assert result.returncode == (0 if ", 0 still unreadable" in result.stdout else 1), result.stderr
        return result.stdout

    assert redrive(text_field="still_wrong") == "0 labelled, 201 still unreadable, 1 skipped\n"
    assert redrive(text_field="body") == "200 labelled, 1 still unreadable, 0 skipped\n"
    assert redrive(text_field="body") == "0 labelled, 1 still unreadable, 0 skipped\n"

    inputs = {(record.partition(), record.offset()): record for record in rig.read(rig.input)}
    outputs = list(rig.read(rig.settings.labelled_topic))
    assert (len(inputs), len(outputs), len({output.key() for output in outputs})) == (201, 200, 200)
    for output in outputs:
        event = orjson.loads(output.value())
        original = inputs[event["source"]["partition"], event["source"]["offset"]]
        assert event["source"]["topic"] == rig.input
        assert event["post"]["text"] == orjson.loads(original.value())["body"]
        assert (output.key(), output.headers()) == (original.key(), [TRACE])
    copies = [letter for letter in rig.read(rig.settings.dead_topic) if letter.value() == b"not JSON"]
    assert [read_dead_letter(copy.headers())[1]["topic"] for copy in copies] == [rig.input] * 4


def test_a_redrive_that_cannot_deliver_leaves_its_letters_for_the_next(rig):
    rig.put({"id": 1, "body": "good morning"})
    worker = rig.worker()
    rig.settle()
    worker.stop()
    rig.configure(rig.settings.labelled_topic, {"max.message.bytes": 100})
    failed = rig.command("redrive", text_field="body")
    assert failed.returncode == 1
    assert failed.stderr.splitlines()[-1].startswith("modstream: cannot write to the topic")
    rig.configure(rig.settings.labelled_topic, {"max.message.bytes": 100_000})
    assert rig.command("redrive", text_field="body").stdout.startswith("1 labelled")
