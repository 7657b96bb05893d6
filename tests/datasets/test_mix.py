from collections import Counter
from types import SimpleNamespace

import pytest

from mmhandlift.datasets.mix import MixSampler
from mmhandlift.errors import InputError

DATASET = SimpleNamespace(
    spans=dict(rhd=range(410), stb=range(410, 710), echoed=range(710, 1000)),
    sources={name: SimpleNamespace(repeats=n) for name, n in dict(rhd=1, stb=1, echoed=3).items()},
)


def draw(mix, rank=0, world_size=1, seed=0, **plan):
    sampler = MixSampler(DATASET, seed)
    sampler.rank, sampler.world_size = rank, world_size
    sampler.plan(mix, **plan)
    draws = list(sampler)
    assert len(draws) == len(sampler)
    return draws


@pytest.mark.parametrize(
    ('mix', 'rhd', 'stb'),
    [(dict(rhd=1), 410, 0), (dict(rhd=1, stb=1), 410, 410), (dict(stb=6, rhd=1), 50, 300)],
)
def test_shares_are_exact_and_the_first_source_sets_the_length(mix, rhd, stb):
    counts = Counter(d.position >= 410 for d in draw(mix))
    assert (counts[False], counts[True]) == (rhd, stb)


def test_a_source_is_used_up_before_it_repeats():
    draws = [d for epoch in range(8) for d in draw(dict(stb=6, rhd=1), epoch=epoch)]
    from_rhd = [d.position for d in draws if d.position < 410]
    assert len(set(from_rhd)) == len(from_rhd) == 400


def test_a_source_with_repeats_gives_each_draw_that_often_and_new_ones_next_epoch():
    first, second = (
        Counter(d.position for d in draw(dict(echoed=1), size=30, epoch=e)) for e in (0, 1)
    )
    assert list(first.values()) == [3] * 10
    assert not first.keys() & second.keys()


@pytest.mark.parametrize(('workers', 'world_size'), [(2, 1), (8, 1), (4, 2)])
def test_the_repeats_of_a_render_go_to_one_worker(monkeypatch, workers, world_size):
    monkeypatch.setattr(MixSampler, 'batch_size', 4)
    renders = {
        (rank, step // 4 % workers, each.position)
        for rank in range(world_size)
        for step, each in enumerate(draw(dict(echoed=3, rhd=1), rank, world_size, size=800))
        if each.position >= 710
    }
    # Only a render at the border of two workers' shares is made twice.
    assert 200 <= len(renders) < 200 + 8 * world_size


def test_the_order_follows_from_seed_phase_and_epoch():
    mix = dict(rhd=1, stb=1)
    assert draw(mix, epoch=3) == draw(mix, epoch=3)
    for other in (dict(seed=1), dict(phase=1), dict(epoch=1)):
        assert draw(mix, **other)[:5] != draw(mix)[:5]


def test_processes_split_one_order_and_each_sees_every_source():
    mix = dict(rhd=1, stb=1)
    for rank in (0, 1):
        ours = draw(mix, rank, 2)
        assert ours == draw(mix)[rank::2]
        assert 170 < sum(d.position < 410 for d in ours) < 240


def test_a_misspelt_source_is_named():
    with pytest.raises(InputError, match=r"'rdh'.*rhd, stb"):
        draw(dict(rdh=1))
