# The paper's own data path: the lifter reads the 2D network's heatmaps, not maps drawn from joints.
_base_ = ['hrnet_rhd_stb.py']

model = dict(lifter=dict(maps='network'))
train_cfg = dict(phases=[dict(phase, pictures=True) for phase in _base_.train_cfg.phases])
