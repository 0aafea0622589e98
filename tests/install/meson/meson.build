project('app', 'cpp', default_options: ['cpp_std=c++20'])

executable('app', 'app.cc', dependencies: dependency('gyre', fallback: 'gyre', default_options: ['onnx=disabled']))
