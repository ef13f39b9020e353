import pytest


@pytest.fixture
def save(tmp_path):
    def write(content, name="p.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=[1, 24, 1 << 20], ids=["a line", "a few lines", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr("modelgate.readers.blocks.BLOCK_BYTES", request.param)
