import os
import subprocess
import sys
from contextlib import closing

import pytest

from mmhandlift.cli import main
from mmhandlift.errors import InputError
from mmhandlift.sinks.replacing import NamedFile, replacing


def write(path, text, overwrite=False):
    with replacing(path, overwrite) as partial:
        partial.write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob('[!.]*')}


def test_only_our_own_unchanged_file_is_replaced(tmp_path):
    path = tmp_path / 'new' / ('手' * 83 + '.onnx')
    write(path, 'first')
    write(path, 'again')
    status = path.stat()
    path.write_text('edits')
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match=r'changed since.*--overwrite'):
        write(path, 'third')
    assert path.read_text() == 'edits'
    write(path, 'third', overwrite=True)
    assert contents(path.parent) == {path.name: 'third'}


def test_a_folder_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match='not a file'):
        write(tmp_path, 'text', overwrite=True)


def test_a_damaged_record_makes_the_file_the_users(tmp_path):
    write(tmp_path / 'a.csv', 'ours')
    for record in tmp_path.glob('.mmhandlift/[!.]*'):
        record.write_text('{"": [')
    with pytest.raises(InputError, match='exists already'):
        write(tmp_path / 'a.csv', 'again')


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    path = tmp_path / 'a.csv'
    with pytest.warns(UserWarning, match=r'a_2\.csv'), replacing(path) as partial:  # noqa: PT031
        partial.write_text('slow')
        write(path, 'quick')
    assert contents(tmp_path) == {'a.csv': 'quick', 'a_2.csv': 'slow'}


def test_an_interrupted_run_on_other_inputs_goes_beside_whole_results(tmp_path):
    write(tmp_path / 'a.csv', 'whole')
    with closing(NamedFile(tmp_path / 'a.csv', origin='other inputs')) as file:
        file.path().write_text('begun')
        with pytest.warns(UserWarning, match=r'a_2\.csv'):
            file.place(complete=False)
    assert contents(tmp_path) == {'a.csv': 'whole', 'a_2.csv': 'begun'}


def test_what_a_killed_process_left_is_removed_by_the_next(tmp_path):
    script = (
        'import os; from mmhandlift.sinks.replacing import replacing\n'
        "with replacing('a.csv') as partial: partial.write_text('half'); os._exit(0)"
    )
    subprocess.run([sys.executable, '-c', script], cwd=tmp_path, check=True)
    assert not contents(tmp_path)
    assert len(list(tmp_path.rglob('*.csv'))) == 1
    write(tmp_path / 'a.csv', 'whole')
    assert list(tmp_path.rglob('*.csv')) == [tmp_path / 'a.csv']


def test_published_weights_follow_the_rule(tmp_path):
    import torch

    from mmhandlift.engine.scripts import publish

    torch.save({'state_dict': {'weight': torch.ones(2)}}, tmp_path / 'a.pth')
    (out := tmp_path / 'own.safetensors').write_text('their own')
    words = [str(tmp_path / 'a.pth'), str(out)]
    with pytest.raises(SystemExit, match='--overwrite'):
        publish(words)
    assert out.read_text() == 'their own'
    publish([*words, '--overwrite'])
    publish(words)
    assert b'weight' in out.read_bytes()


def test_an_export_is_refused_a_users_graph(tmp_path, capsys):
    (out := tmp_path / 'own.onnx').write_text('their own')
    assert main(['export', '--out', str(out)]) == 1
    assert '--overwrite' in capsys.readouterr().err
    assert out.read_text() == 'their own'
