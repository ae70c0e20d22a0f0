"""A sandbox's id and labels, on its errors."""

import pickle
import re

import pytest

import agentbox
from agentbox import PolicyError
from support import LINGER

LABELS = {"user": "ü=1", "session": "s7"}


def test_each_sandbox_has_an_id_that_outlasts_it(make):
    box = make()
    box.close()
    assert re.fullmatch("[0-9a-f]{16}", box.id)
    assert box.id != make().id


def test_errors_carry_them_through_pickling(make):
    box = make(labels=LABELS, lifetime=2)
    with pytest.raises(FileNotFoundError) as missing:
        box.read_file("absent")
    with pytest.raises(FileNotFoundError) as streamed:
        box.open("absent")
    box.exec(["sleep", LINGER])
    with pytest.raises(agentbox.BudgetError) as spent:
        box.exec(["true"])
    box.close()
    with pytest.raises(agentbox.LostError) as closed:
        box.exec(["true"])
    for caught in missing, streamed, spent, closed:
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), str(copy)) == (caught.type, str(caught.value))
        assert (copy.sandbox_id, copy.labels) == (box.id, LABELS)
        assert str(copy).count(f'sandbox {box.id}, labels {{"user": "ü=1"') == 1
        assert copy.step == caught.value.step != ""
    assert missing.value.filename == "absent"


def test_without_labels_the_message_is_plain(box):
    with pytest.raises(FileNotFoundError) as caught:
        box.read_file("absent")
    assert (caught.value.sandbox_id, caught.value.labels) == (box.id, {})
    assert box.id not in str(caught.value)


def test_a_failed_create_has_its_labels(make):
    with pytest.raises(PolicyError) as caught:
        make(labels=LABELS, mounts=["/no/such/folder"])
    assert caught.value.labels == LABELS


def test_labels_merge_with_a_policy_files_and_the_tenant(make, tmp_path):
    (policy := tmp_path / "policy").write_text("label = a=file\nlabel = b=file")
    box = make(policy=policy, labels={"b": "own"}, tenant="acme", state_folder=tmp_path / "state")
    with pytest.raises(FileNotFoundError) as from_c:
        box.stat("absent")
    box.close()
    with pytest.raises(agentbox.LostError) as closed:
        box.stat("absent")
    assert from_c.value.labels == closed.value.labels == {"tenant": "acme", "a": "file", "b": "own"}


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        (["a=1"], TypeError, "labels must map"),
        ({"a": 1}, TypeError, r"labels\['a'\] must be str"),
        ({"a=b": "c"}, PolicyError, "can't hold '='"),
        ({"a b": "c"}, PolicyError, "letters, digits"),
        ({"a": "x" * 500}, PolicyError, "bytes as JSON"),
    ],
)
def test_bad_labels_are_refused(labels, error, message):
    with pytest.raises(error, match=message):
        agentbox.Sandbox(labels=labels)
