# The enhancer node's defaults. Copy this file, change it, and pass it as params_file:=...
/**:
  ros__parameters:
    model: sarm      # a shipped model's name, or a model file
    device: auto     # auto, cpu, cuda or cuda:N
    strength: 1.0    # 0 leaves the picture as it is
    smoothing: 0.4   # seconds; 0 turns smoothing over time off
    direct: false    # run the network on the whole frame: far slower
