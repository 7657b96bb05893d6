"""The build steps that pyproject.toml cannot state: what mim looks for, and the start-up hook."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
MIM_FOLDERS = ('configs', 'tools')
HOOK = [path for path in (ROOT / 'startup').iterdir() if path.is_file()]


class BuildPy(build_py):
    """Also put configs and tools under ``mmhandlift/.mim``, and the hook in site-packages."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            self._link_checkout(wheel := Path(self.get_finalized_command('install').install_lib))
        else:
            self._copy_into(wheel := Path(self.build_lib))
        for path in HOOK:
            shutil.copy(path, wheel)

    def _copy_into(self, wheel: Path) -> None:
        mim = wheel / 'mmhandlift' / '.mim'
        shutil.rmtree(mim, ignore_errors=True)
        for name in MIM_FOLDERS:
            shutil.copytree(ROOT / name, mim / name, ignore=shutil.ignore_patterns('__pycache__'))

    def _link_checkout(self, wheel: Path) -> None:
        mim = ROOT / 'mmhandlift' / '.mim'
        mim.mkdir(exist_ok=True)
        for name in MIM_FOLDERS:
            (mim / name).unlink(missing_ok=True)
            (mim / name).symlink_to(Path('..', '..', name), target_is_directory=True)
        # mim joins this file's first line to site-packages, where an editable install puts no
        # package. An absolute path survives that join.
        top_level = next(wheel.glob('*.dist-info')) / 'top_level.txt'
        top_level.write_text(f'{mim.parent}\nmmhandlift\n', encoding='utf-8')


setup(cmdclass={'build_py': BuildPy})
