areas = [
  'containers', 'control', 'derivatives', 'examples', 'function', 'fuzz', 'lists', 'memory', 'numpy', 'programs',
  'random', 'recursion', 'scipy',
]
python_tests = {'contract_python': files('../contract/python_test.py')}
foreach name : areas + (with_onnx ? ['onnx'] : [])
  python_tests += {'python_' + name: files(name + '_test.py')}
endforeach
foreach name, file : python_tests
  test(name, python,
    args: ['-m', 'pytest', '--quiet', file],
    env: {'PYTHONPATH': meson.project_build_root() / 'python', 'PYTHONPYCACHEPREFIX': meson.current_build_dir()},
    depends: python_package,
    timeout: 600,
  )
endforeach
