executable('run_model', 'run_model.cc', dependencies: [base_dep, gyre_onnx_dep])
