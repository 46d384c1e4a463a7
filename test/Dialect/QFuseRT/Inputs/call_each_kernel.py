"""Prints a wrong call of each kernel in a folder of C headers, with the error that its prototype implies."""

import re
import sys
from pathlib import Path

PROTOTYPE = re.compile(r"qfuse_(\w+)\(\s*qfuse_context \*context,\s*qfuse_plan \*plan,([^)]*)\);")

for header in sorted(Path(sys.argv[1]).glob("*.h")):
    for kernel, parameters in PROTOTYPE.findall(header.read_text()):
        operands = "{{[?*]?(,| ->)}} ".join(re.findall(r"const qfuse_tensor \*(\w+)", parameters))
        plan = f'!qfuse_rt.plan<"{kernel}">'
        print(f"func.func @call(%plan: {plan}, %out: memref<f32>) {{")
        print("  // expected-error-re @+1 {{the kernel is " + f"{kernel}({operands})" + "}}")
        print(f"  qfuse_rt.invoke %plan : {plan} arity [] outs(%out : memref<f32>)")
        print("  return\n}\n// -----")
