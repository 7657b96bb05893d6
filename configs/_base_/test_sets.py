# The sources that `tools/test.py --dataset NAME` scores on, each with its published kind of crop.

# FreiHAND's protocol gives no box, and Dexter+Object labels only the fingertips.
_found = [dict(type='LoadPicture'), dict(type='FindHand')]
_interhand = dict(type='InterHandDataset', split='test')

test_sets = dict(
    rhd=dict(rhd=dict(type='RHDDataset', split='test')),
    stb=dict(stb=dict(type='STBDataset', split='test')),
    dexter_object=dict(dexter_object=dict(type='DexterObjectDataset', pipeline=_found)),
    freihand=dict(freihand=dict(type='FreiHANDDataset', split='test', pipeline=_found)),
    interhand=dict(
        single=dict(_interhand, hands='single'),
        interacting=dict(_interhand, hands='interacting'),
    ),
)
