# The paper's ablation: one stream regresses the normalised joints, with no canonical frame.
_base_ = ['hrnet_rhd_stb.py']

model = dict(lifter=dict(direct=True))
