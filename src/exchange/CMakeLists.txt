cohort_messages(onnx)
cohort_folder(exchange USES config models data io core LINKS PkgConfig::JANSSON onnx-messages)
