# The lit tests write models in ONNX's text syntax, which Python's onnx parses.
find_package(Python COMPONENTS Interpreter REQUIRED)
file(CONFIGURE OUTPUT python.txt CONTENT "${Python_EXECUTABLE}")

add_subdirectory(Sanitized)
