//===- Files.h - Another name for qfuse/Support/Files.h ---------*- C++ -*-===//

#ifndef QFUSE_EXECUTIONENGINE_FILES_H
#define QFUSE_EXECUTIONENGINE_FILES_H

#include "qfuse/Support/Files.h"

#endif // QFUSE_EXECUTIONENGINE_FILES_H
