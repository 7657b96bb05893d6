"""What a light installation says, and the commands by which it gets the rest."""

import hashlib
import io
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from mmhandlift.cli import install_train, main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']
HEAVY = ('torch', 'mmengine', 'mmpose', 'mmcv', 'xtcocotools', 'numba', 'onnx', 'matplotlib')


def stderr_without(modules, code):
    blocked = f'import runpy, sys; sys.modules.update(dict.fromkeys({modules})); {code}'
    done = subprocess.run([sys.executable, '-c', blocked], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 1
    return done.stderr.splitlines()


def command(*words):
    return f'from mmhandlift.cli import main; sys.exit(main({list(map(str, words))}))'


@pytest.mark.parametrize(
    'words',
    [
        ('synth', '{out}'),
        ('export', '--out', '{out}.onnx'),
        ('predict', 'docs/images/sample.jpg', '--weights', 'tests/stored/pose_0.1.0.safetensors'),
    ],
    ids=lambda words: words[0],
)
def test_a_command_names_install_train_in_one_line(words, tmp_path):
    [line] = stderr_without(HEAVY, command(*(word.format(out=tmp_path / 'a') for word in words)))
    assert line.endswith('run `mmhandlift install-train`')


@pytest.mark.parametrize('tool', sorted(path.name for path in ROOT.glob('tools/*.py')))
def test_a_tool_names_install_train_in_one_line(tool):
    words = {'import_mediapipe.py': ['a.whl'], 'label.py': ['folder']}.get(tool, [])
    run = f'sys.argv[1:] = {words}; runpy.run_path("tools/{tool}", run_name="__main__")'
    [line] = stderr_without(HEAVY, run)
    assert line.endswith('run `mmhandlift install-train`')


@pytest.mark.parametrize(
    'code',
    ['import mmhandlift.plugin', 'import mmhandlift.config as c; c.read_config("configs/cpm.py")'],
)
def test_an_import_or_a_config_names_install_train(code):
    assert stderr_without(HEAVY, code)[-1].endswith('run `mmhandlift install-train`')


@pytest.mark.parametrize('code', [command('predict', 'a'), 'from mmhandlift import HandInferencer'])
def test_an_opencv_that_cannot_load_comes_with_the_cure(code):
    assert 'apt-get install libgl1' in stderr_without(('cv2',), code)[-1]


@pytest.fixture
def environment(monkeypatch):
    """An environment with only the base, whose commands are recorded and not run."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode='w:gz') as tar:
        member, text = tarfile.TarInfo('xtcocotools-1.14.3/setup.py'), b'version=get_version()'
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text))
    state = SimpleNamespace(
        installed={'pip'}, uv=None, served=archive.getvalue(), commands=[], built=None, failing=None
    )

    def run(words, **_):
        state.commands.append(words)
        if '--download' in words:
            Path(words[-1], 'xtcocotools-1.14.3.tar.gz').write_bytes(state.served)
        if '--no-build-isolation' in words:
            state.built = Path(words[-1], 'setup.py').read_text()
        settings = "global.index-url='https://mirror.invalid/simple'\n"
        return SimpleNamespace(returncode=int(state.failing in words), stdout=settings)

    extras = PROJECT['optional-dependencies'].items()
    requires = [f'{each}; extra == "{name}"' for name, listed in extras for each in listed]
    monkeypatch.setattr('importlib.metadata.requires', lambda _: PROJECT['dependencies'] + requires)
    monkeypatch.setattr('subprocess.run', run)
    monkeypatch.setattr('shutil.which', lambda _: state.uv)
    monkeypatch.setattr(install_train, '_is_installed', lambda name: name in state.installed)
    digest = hashlib.sha256(state.served).hexdigest()
    monkeypatch.setattr(install_train, '_XTCOCOTOOLS_SHA256', digest)
    for name in ('UV_DEFAULT_INDEX', 'UV_INDEX_URL', 'PIP_INDEX_URL'):
        monkeypatch.delenv(name, raising=False)
    return state


def test_it_builds_the_mended_source_from_the_users_index_and_then_installs_the_extra(environment):
    assert main(['install-train']) == 0
    assert environment.built == "version='1.14.3'"
    [download] = (words for words in environment.commands if '--download' in words)
    assert '--index-url=https://mirror.invalid/simple' in download
    wanted = PROJECT['dependencies'] + PROJECT['optional-dependencies']['train']
    assert environment.commands[-1] == [sys.executable, '-m', 'pip', 'install', *wanted]


def test_it_uses_uv_where_there_is_no_pip_and_keeps_a_compiled_mmcv(environment):
    environment.installed, environment.uv = {'xtcocotools', 'mmcv'}, '/bin/uv'
    assert main(['install-train']) == 0
    [words] = environment.commands
    assert words[:5] == ['/bin/uv', 'pip', 'install', '--python', sys.executable]
    assert 'mmpose==1.3.2' in words
    assert not any('mmcv' in word for word in words)


@pytest.mark.parametrize(
    ('fault', 'cause'),
    [
        (dict(served=b'another file'), 'SHA-256'),
        (dict(failing='--no-build-isolation'), 'C compiler'),
        (dict(installed=set()), 'neither pip nor uv'),
    ],
)
def test_it_stops_before_the_large_download(environment, capsys, fault, cause):
    vars(environment).update(fault)
    assert main(['install-train']) == 1
    assert cause in capsys.readouterr().err
    assert not any('torchvision' in words for words in environment.commands)
