import pytest

from tests.helpers import complaint, confusion, gate


@pytest.mark.parametrize("name", ["part-{:05}-of-00003.csv", "train-{:05}-of-00003-a09b74b3ef9c3b56.csv"])
def test_a_table_that_lacks_a_numbered_part_is_refused(tmp_path, name):
    files = [tmp_path / name.format(number) for number in range(3)]
    for file in files:
        confusion(tp=1, tn=1).write_csv(file)
    assert gate(tmp_path, "recall >= 1")["rows"] == 6
    files.pop(1).unlink()
    for table in (tmp_path, tmp_path / "*.csv"):
        assert "has 2 of the 3 parts" in complaint(gate(table, "recall >= 1"))
    assert gate(files, "recall >= 1")["rows"] == 4
