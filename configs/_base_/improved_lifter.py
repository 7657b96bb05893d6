# The lifter that wins in docs/results.md, with the optimiser that it was tuned for.
improved_lifter = dict(
    direct=True,
    pose_convs=(),
    pose_hidden=(128, 256, 256, 256),
    residual=True,
    views=dict(count=31, turn_deg=20),
    joint_loss_weight=1.0,
)
muon = dict(_delete_=True, type='MuonAdamW', betas=(0.9, 0.99), weight_decay=0.01)
