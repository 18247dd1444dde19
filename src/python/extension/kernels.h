/* Real values between Python and a back end. */
#pragma once

#include "python/extension/engine.h"

#include "backend/real.h"

/* How a back end's tensors pass to and from Python. Each gives a new reference, or NULL with an exception. */
typedef struct {
    PyObject *(*to_python)(RealTensor *tensor);
    RealTensor *(*from_python)(PyObject *tensor);
} Bridge;

extern const BackendTable linked_backend;
extern const Bridge linked_bridge;

/* `registers` is only for a value that has some. */
PyObject *real_to_python(const Bridge *bridge, Real real, RealTensor *const *registers);

/* What is no tensor, number, list or tuple becomes None. The caller clears the result, also after a failure. */
bool real_from_python(const Bridge *bridge, PyObject *object, Real *real);

/* What linked_backend's last error on this thread came from, as a new reference; or NULL. */
PyObject *kernels_take_exception(void);
