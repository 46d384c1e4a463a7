# Install rules and the package that find_package(QFuse) reads.
