from pathlib import Path

import pytest

from modelgate.errors import PolicyError
from modelgate.policy.load import load_policy


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads text or bytes as policy.yaml, in an empty working directory. Keywords name other files."""
    monkeypatch.chdir(tmp_path)

    def load(content, **others):
        for name, text in {"policy": content, **others}.items():
            Path(f"{name}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_policy("policy.yaml")

    return load


@pytest.fixture
def refusal(load):
    """The lines of the error that loading raises."""

    def refusal(content, **others):
        with pytest.raises(PolicyError) as caught:
            load(content, **others)
        return str(caught.value).splitlines()

    return refusal
