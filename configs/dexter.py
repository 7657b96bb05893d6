# Score the paper's network on Dexter+Object's fingertips, in crops from the hand finder.
_base_ = ['hrnet_rhd_stb.py']

test_dataloader = dict(
    dataset=dict(
        sources=dict(_delete_=True, dexter_object=dict(type='DexterObjectDataset')),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='FindHand'),
            dict(type='CropHand', size=_base_.input_size),
            dict(type='PackHandInputs'),
        ],
    )
)
