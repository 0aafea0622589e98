runtime_sources += files(
  'attributes.cc',
  'builder.cc',
  'control_rules.cc',
  'graph.cc',
  'op.cc',
  'print.cc',
  'rearrangement_rules.cc',
  'rule.cc',
  'specialise.cc',
  'splicer.cc',
  'type_rules.cc',
  'verify.cc',
)
