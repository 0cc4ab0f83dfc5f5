cohort_messages(tensorboard)
cohort_folder(io USES core LINKS HDF5::HDF5 PkgConfig::JANSSON ZLIB::ZLIB tensorboard-messages)
