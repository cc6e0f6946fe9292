"""A labels file names the right classes, or is refused."""

from pathlib import Path

import pytest


@pytest.fixture
def labelled(classify):
    def arguments(content):
        Path("labels.txt").write_bytes(content)
        return [*classify, "--labels", "labels.txt"]

    return arguments


@pytest.mark.parametrize(
    "content",
    [
        b"ant\nbee\ncat\n",
        b"ant\nbee\ncat",
        b"\xef\xbb\xbfant\r\nbee\r\ncat\r\n",
        b"ant\rbee\rcat\r",
        b"\nant \n\n  \n\tbee\ncat\n\n",
        b"0 ant\n1  bee\n2\tcat\n",
        b"2: cat\n0: ant\n1: bee\n",
        b"0,ant\n1,bee\n2,cat\n",
    ],
)
def test_files_as_people_save_them(cli, labelled, content):
    assert [row[2:] for row in cli.rows(*labelled(content))] == [["bee"], ["cat"], ["ant"]]


def test_numbers_that_are_not_indices_belong_to_the_label(cli, labelled):
    assert cli.rows(*labelled(b"20 km/h\n30 km/h\n50 km/h\n"))[0][2:] == ["30", "km/h"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ant\nbee\ncat\n".encode("utf-16"), "save it as UTF-8"),
        ("ant\nbee\ncat".encode("utf-16-le"), "save it as UTF-8"),
        ("ant\nbee\nchèvre\n".encode("cp1252"), "save it as UTF-8"),
        (b"bee\ncat\n", "2 labels, but the model has 3 classes; if class 0 is 'background'"),
        (b"0 bee\n1 cat\n", "2 labels"),
        (b"bee\n\ncat\n", "2 labels"),
        (b"name\nant\nbee\ncat\n", "remove any heading"),
        (b"", "0 labels"),
    ],
)
def test_a_file_that_could_mislead_is_refused(cli, labelled, content, cause):
    message = cli.refuses(*labelled(content))
    assert message.startswith("labels.txt: ")
    assert cause in message


def test_labels_stay_text(cli, labelled):
    rows = cli.rows(*labelled("[/b]:cat:\n\x1b[31mred\na\u2028猫\n".encode()))
    assert [row[2] for row in rows] == [r"\x1b[31mred", r"a\u2028猫", "[/b]:cat:"]


@pytest.mark.parametrize("content", [b"2 bee\n3 cat\n1 ant\n", b"3,cat\r\n\r\n1,ant\r\n2,bee"])
def test_rows_that_are_numbered_from_one_may_come_in_any_order(cli, labelled, content):
    assert [row[2:] for row in cli.rows(*labelled(content))] == [["bee"], ["cat"], ["ant"]]


def test_in_order_their_numbers_may_belong_to_the_labels(cli, labelled):
    assert cli.rows(*labelled(b"1 star\n2 stars\n3 stars\n"))[0][2:] == ["2", "stars"]


@pytest.mark.parametrize("content", [b"0 ant\n3 bee\n1 cat\n", b"1 ant\n3 bee\n3 cat\n"])
def test_numbers_with_gaps_or_repeats_get_a_warning(cli, labelled, content):
    rows, warning = cli.warns(*labelled(content))
    assert rows[0][2:] == ["3", "bee"]
    assert warning.startswith("labels.txt: its numbers are not one for each class")
