import pytest

from tests.repl.sessions import save_shop


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The name of a small trace in the working folder, which is a scratch one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return save_shop(tmp_path).name
