# The paper's ablation: HRNet's branches meet only in the last fusion unit of stage 4.
_base_ = ['hrnet_rhd_stb.py']

model = dict(backbone=dict(fusion='last'))
