import pytest


@pytest.fixture
def no_llvm(tmp_path):
    """As on a machine without LLVM."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("WAITLAB_LLVM", raising=False)
        patch.setenv("PATH", str(tmp_path))
        yield patch
