# The perception nodes' defaults. Copy this file, change it, and pass it as perception_params_file:=...
# Under /** a value reaches every node that has it, raw and enhanced alike. For one node use /**/sift or /**/sift_raw.
/**:
  ros__parameters:
    # sift and segmentation
    working_size: 640         # a frame with a longer side is shrunk to this
    # sift
    max_features: 1000
    contrast_threshold: 0.04  # lower it in murky water
    ratio: 0.75
    geometry: homography      # or fundamental
    ransac_threshold: 3.0     # pixels at the working size
    # canny
    blur: 1.4                 # Gaussian sigma in pixels
    low_threshold: 30.0
    high_threshold: 70.0
    # segmentation
    clusters: 4
    fuzziness: 2.0
    # yolo
    model: ""                 # an ONNX file; the launch argument yolo_model overrides it
    device: auto              # auto, cpu or cuda
    threads: 0                # one a core, up to 4
    input_size: 0             # for a dynamic export; 0 is its own
    confidence: 0.25
    iou: 0.45
    max_detections: 300
