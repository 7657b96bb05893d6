"""``mmhandlift install-train``.

pip cannot install the ``train`` extra unaided, since MMPose requires xtcocotools, whose
``setup.py`` fails from Python 3.13 on. This mends a copy of that file, and then installs the rest.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

from mmhandlift.errors import InputError

_XTCOCOTOOLS = '1.14.3'
_XTCOCOTOOLS_SHA256 = '6434382784d206204d2a1b491dba359ff3464a2b9eb5890fbc0d868cad4e810f'
# unearth downloads a source archive without running its setup.py, which pip cannot do.
_BUILD_TOOLS = ('cython', 'setuptools>=80', 'unearth')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no flags. The settings of pip or uv apply."""


def run(args: argparse.Namespace) -> None:
    """Install into the environment that this runs in. Whatever is there already is kept."""
    install = _installer()
    if not _is_installed('xtcocotools'):
        _call([*install, *_BUILD_TOOLS], 'cannot install the tools that build xtcocotools')
        with tempfile.TemporaryDirectory() as folder:
            source = _mended_source(Path(folder))
            _call(
                [*install, '--no-build-isolation', '--no-deps', str(source)],
                "cannot build xtcocotools, which needs a C compiler and Python's headers",
            )
    _call([*install, *_requirements()], 'cannot install the train extra')
    print('Training, scoring, `mmhandlift synth` and `mmhandlift export` are ready.')


def _installer() -> list[str]:
    """The command of the tool that installed this package, since uv's environments have no pip."""
    uv, has_pip = shutil.which('uv'), _is_installed('pip')
    by_uv = (metadata.distribution('mmhandlift').read_text('INSTALLER') or '').strip() == 'uv'
    if uv and (by_uv or not has_pip):
        return [uv, 'pip', 'install', '--python', sys.executable]
    if not has_pip:
        raise InputError(f'found neither pip nor uv; run `{sys.executable} -m ensurepip`')
    return [sys.executable, '-m', 'pip', 'install']


def _requirements() -> list[str]:
    """Those of the base and of the extra.

    Asking for ``mmhandlift[train]`` could fetch another package of that name from the index. The
    base is included so that a NumPy which is lowered for numba still suits it.
    """
    pairs = (line.partition('; extra == ') for line in metadata.requires('mmhandlift') or ())
    wanted = [requirement for requirement, _, extra in pairs if extra in ('', '"train"')]
    # The lite build would overwrite the files of a compiled mmcv.
    return [each for each in wanted if not (each.startswith('mmcv-lite') and _is_installed('mmcv'))]


def _mended_source(folder: Path) -> Path:
    download = [sys.executable, '-m', 'unearth', f'xtcocotools=={_XTCOCOTOOLS}', '--no-binary']
    _call([*download, *_index_flag(), '--download', str(folder)], 'cannot download xtcocotools')
    [archive] = folder.iterdir()
    if hashlib.sha256(archive.read_bytes()).hexdigest() != _XTCOCOTOOLS_SHA256:
        raise InputError(f'{archive.name} is not the published source: its SHA-256 differs')
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    setup = folder / f'xtcocotools-{_XTCOCOTOOLS}' / 'setup.py'
    # `get_version` reads what `exec` has put in `locals()`, which no longer keeps it.
    text = setup.read_text('utf-8').replace('version=get_version()', f'version={_XTCOCOTOOLS!r}')
    setup.write_text(text, 'utf-8')
    return setup.parent


def _index_flag() -> list[str]:
    """The index that the user has set for uv or pip, whose settings unearth does not read."""
    urls = [os.environ.get(name) for name in ('UV_DEFAULT_INDEX', 'UV_INDEX_URL', 'PIP_INDEX_URL')]
    listing = [sys.executable, '-m', 'pip', 'config', 'list']
    settings = subprocess.run(listing, capture_output=True, text=True).stdout
    urls += reversed(re.findall(r"^(?:global|install)\.index-url='(.+)'$", settings, re.MULTILINE))
    return [f'--index-url={url}' for url in urls if url][:1]


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))


def _call(command: list[str], failure: str) -> None:
    if subprocess.run(command).returncode:
        raise InputError(f'{failure}; the cause is printed above')
