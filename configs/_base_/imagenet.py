# What the two configs that start from ImageNet share: openly licensed material, and a backbone.
open_assets = dict(
    skins='$MMHANDLIFT_DATA/open/skins',
    backgrounds='$MMHANDLIFT_DATA/open/backgrounds',
    light_probes='$MMHANDLIFT_DATA/open/light_probes',
    poses='$MMHANDLIFT_DATA/open/poses',
)
open_photos = '$MMHANDLIFT_DATA/open/photos/labels.json'

mobilenet = dict(
    type='TimmBackbone',
    name='mobilenetv4_conv_small.e2400_r224_in1k',
    pretrained=True,
    # The first layers and the 5x5 depthwise filters have the slowest gradients on a CPU.
    frozen=[
        'conv_stem',
        'bn1',
        'blocks.0',
        'blocks.2.0.dw_start.conv',
        'blocks.2.0.dw_mid.conv',
        'blocks.3.1.dw_start.conv',
        'blocks.3.1.dw_mid.conv',
        'blocks.3.2.dw_mid.conv',
        'blocks.3.3.dw_mid.conv',
    ],
)
muon = dict(optimizer=dict(type='MuonAdamW', lr=1.5e-3, betas=(0.9, 0.99), weight_decay=0.05))
