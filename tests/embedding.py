"""A front end over the shared library, through ctypes. Tensors pass as PyTorch's DLPack capsules."""

import ctypes
import os
import re
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

from command import COMMAND, ROOT
from oracle import torch

os.environ.setdefault("SYMSHAPE_BACKEND", str(COMMAND.with_name("symshape-torch.so")))
library = ctypes.CDLL(str(COMMAND.parent / "src/api/libsymshape.so"))

for result, function in re.findall(
    r"^(.*?)\b(symshape_\w+)\(", (ROOT / "include/symshape/symshape.h").read_text(), re.M
):
    kind = c_char_p if "char *" in result else c_void_p if "*" in result else c_int
    getattr(library, function).restype = kind

pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
CAPSULE_NAME = b"dltensor"
INT64_MAX = 2**63 - 1
TRUE = 2


class Refusal(Exception):
    pass


class Node(ctypes.Structure):
    pass


Node._fields_ = [("next", POINTER(Node)), ("name", c_char_p), ("target", c_char_p)]


def array(pointers):
    return (c_void_p * len(pointers))(*pointers)


def c_argument(value):
    return value.encode() if isinstance(value, str) else c_int64(value) if isinstance(value, int) else value


class Context:
    """A value is a c_void_p, or else the text of an expression."""

    def __init__(self, records=True):
        self.handle = c_void_p(library.symshape_recorder_new() if records else library.symshape_context_new())

    def __del__(self):
        library.symshape_context_free(self.handle)

    def fail(self):
        message = c_char_p()
        library.symshape_error(self.handle, byref(message))
        raise Refusal(message.value.decode())

    def make(self, function, *args):
        return c_void_p(
            getattr(library, f"symshape_{function}")(self.handle, *map(c_argument, args)) or self.fail()
        )

    def do(self, function, *values):
        if getattr(library, f"symshape_{function}")(self.handle, *map(self.value, values)):
            self.fail()

    def value(self, given):
        if isinstance(given, list):
            return self.make("list", array([self.value(each) for each in given]), len(given))
        return given if isinstance(given, c_void_p) else self.make("parse", str(given))

    def symbol(self, name, example, least=1, most=INT64_MAX):
        return self.make("symbol", name, least, most, byref(c_int64(example)))

    def tensor(self, sizes, dtype="float32", strides=None):
        return self.make("tensor", dtype, "cpu", self.value(sizes), self.value(strides))

    def input(self, name, *description):
        return self.make("input", name, self.tensor(*description))

    def apply(self, name, *args):
        return self.make("apply", name, array([self.value(each) for each in args]), None, len(args))

    def get(self, tensor, name, index):
        return self.make("item", self.make("get", tensor, name), index)

    def choose(self, question):
        return library.symshape_choose(self.handle, self.value(question)) == TRUE

    def text(self, value):
        return library.symshape_print(self.handle, value).decode()

    def program(self, outputs):
        return Program(self, self.make("program_recorded", self.value(outputs)))

    def load(self, path):
        data = path.read_bytes()
        return Program(self, self.make("program_parse", data, len(data), 0))


class Program:
    def __init__(self, context, handle):
        self.context, self.handle = context, handle

    def __del__(self):
        library.symshape_program_free(self.handle)

    def do(self, function, *args):
        if getattr(library, f"symshape_program_{function}")(self.handle, *map(c_argument, args)):
            self.context.fail()

    def functionalize(self):
        updated = c_void_p()
        self.do("functionalize", byref(updated))
        return self.context.text(updated)

    def targets(self):
        node, found = ctypes.cast(library.symshape_program_nodes(self.handle), POINTER(Node)), []
        while node:
            found.append(node.contents.target.decode())
            node = node.contents.next
        return found

    def __call__(self, *tensors, n_outputs=1):
        capsules = [torch.utils.dlpack.to_dlpack(each) for each in tensors]
        inputs, outputs = (
            array([pointer_in(each, CAPSULE_NAME) for each in capsules]),
            array([None] * n_outputs),
        )
        self.do("call", inputs, c_size_t(len(tensors)), outputs, c_size_t(n_outputs))
        results = [each and torch.from_dlpack(new_capsule(each, CAPSULE_NAME, None)) for each in outputs]
        return results[0] if n_outputs == 1 else results
