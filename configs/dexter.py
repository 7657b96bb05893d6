# Score the paper's network on Dexter+Object's fingertips, in crops from the hand detector.
_base_ = ['hrnet_rhd_stb.py', '_base_/test_sets.py']

test_dataloader = dict(dataset=dict(sources=dict(_base_.test_sets.dexter_object, _delete_=True)))
