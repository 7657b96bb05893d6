# What the bundled weights learn from; docs/model_card.md has the commands that make these folders.
mediapipe = 'work_dirs/mediapipe'
labels = 'work_dirs/labels'
no_hands = f'{labels}/train/no_hands'

renderer = dict(
    skins='$MMHANDLIFT_DATA/open/skins',
    backgrounds=[*['$MMHANDLIFT_DATA/open/backgrounds'] * 8, no_hands],
    light_probes='$MMHANDLIFT_DATA/open/light_probes',
    poses='$MMHANDLIFT_DATA/open/poses',
    faults=False,  # HarshCamera adds them afresh each time that a render is used
)
