"""Importing this registers every part with MMPose. Configs name it in ``custom_imports``."""

# ruff: noqa: E402, F401
from mmhandlift.extras import require_train_extra

require_train_extra(__name__)

import mmhandlift.codecs
import mmhandlift.datasets.camera_jitter
import mmhandlift.datasets.coco
import mmhandlift.datasets.cutouts
import mmhandlift.datasets.detection
import mmhandlift.datasets.dexter_object
import mmhandlift.datasets.distractors
import mmhandlift.datasets.find_hand
import mmhandlift.datasets.freihand
import mmhandlift.datasets.harsh
import mmhandlift.datasets.interhand
import mmhandlift.datasets.labelled
import mmhandlift.datasets.mix
import mmhandlift.datasets.mmpose_hands
import mmhandlift.datasets.rendered
import mmhandlift.datasets.rhd
import mmhandlift.datasets.scenes
import mmhandlift.datasets.stb
import mmhandlift.datasets.transforms
import mmhandlift.engine.checkpoints
import mmhandlift.engine.dataset_choice
import mmhandlift.engine.drift
import mmhandlift.engine.lifting
import mmhandlift.engine.muon
import mmhandlift.engine.phases
import mmhandlift.engine.pipelines
import mmhandlift.engine.precision
import mmhandlift.engine.show
import mmhandlift.engine.visualizer_3d
import mmhandlift.evaluation.detector_metric
import mmhandlift.evaluation.finder_metric
import mmhandlift.evaluation.hand_metric
import mmhandlift.models.detector
import mmhandlift.models.estimator
import mmhandlift.models.finder
import mmhandlift.models.hrnet
import mmhandlift.models.mediapipe
import mmhandlift.models.pose_prior
import mmhandlift.models.preprocessor
import mmhandlift.models.regressor
import mmhandlift.models.side_head
import mmhandlift.models.timm_backbone
