# The paper's ablation: phases 2 and 4 see STB alone instead of a mix, and so forget RHD.
_base_ = ['hrnet_rhd_stb.py']

train_cfg = dict(
    phases=[
        dict(phase, mix=dict(stb=1)) if 'stb' in phase['mix'] else phase
        for phase in _base_.train_cfg.phases
    ]
)
