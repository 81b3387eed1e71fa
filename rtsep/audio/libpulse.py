"""The part of libpulse that rtsep calls. A struct that only libpulse makes is declared as far as it is read."""

from functools import cache
from typing import Any

from cffi import FFI

ffi: Any = FFI()
ffi.cdef("""
enum { PA_CONTEXT_NOAUTOSPAWN = 1, PA_CONTEXT_READY = 4, PA_STREAM_READY = 2, PA_OPERATION_RUNNING = 0 };
enum { PA_STREAM_START_CORKED = 0x1, PA_STREAM_DONT_MOVE = 0x200, PA_STREAM_ADJUST_LATENCY = 0x2000 };
enum { PA_SAMPLE_FLOAT32LE = 5, PA_CHANNEL_POSITION_MONO = 0 };
enum { PA_CHANNEL_POSITION_FRONT_LEFT = 1, PA_CHANNEL_POSITION_FRONT_RIGHT = 2 };

typedef struct { int format; uint32_t rate; uint8_t channels; } pa_sample_spec;
typedef struct { uint8_t channels; int map[32]; } pa_channel_map;
typedef struct { uint32_t maxlength, tlength, prebuf, minreq, fragsize; } pa_buffer_attr;
/* Sources and sinks start alike, and so do the streams from the one and to the other. */
typedef struct { char *name; uint32_t index; char *description; pa_sample_spec spec; pa_channel_map map; } device_info;
typedef struct { uint32_t index; char *name; uint32_t owner_module, client, device; } stream_info;
typedef struct { uint32_t index; char *name; uint32_t owner_module; char *driver; void *proplist; } client_info;
typedef struct { uint32_t index; char *name, *argument; } module_info;

void *pa_mainloop_new(void);
void *pa_mainloop_get_api(void *loop);
int pa_mainloop_prepare(void *loop, int microseconds);
int pa_mainloop_poll(void *loop);
int pa_mainloop_dispatch(void *loop);
int pa_mainloop_run(void *loop, int *result);
void pa_mainloop_quit(void *loop, int result);
void pa_mainloop_free(void *loop);

void *pa_context_new(void *api, const char *name);
int pa_context_connect(void *context, const char *server, int flags, void *spawn);
int pa_context_get_state(void *context);
int pa_context_errno(void *context);
void pa_context_disconnect(void *context);
void pa_context_unref(void *context);
void *pa_context_get_source_info_list(void *context, void *callback, void *user);
void *pa_context_get_sink_info_list(void *context, void *callback, void *user);
void *pa_context_get_source_output_info_list(void *context, void *callback, void *user);
void *pa_context_get_sink_input_info_list(void *context, void *callback, void *user);
void *pa_context_get_client_info_list(void *context, void *callback, void *user);
void *pa_context_get_module_info_list(void *context, void *callback, void *user);
void *pa_context_load_module(void *context, const char *name, const char *argument, void *callback, void *user);
void *pa_context_unload_module(void *context, uint32_t index, void *callback, void *user);
int pa_operation_get_state(void *operation);
void pa_operation_cancel(void *operation);
void pa_operation_unref(void *operation);
const char *pa_proplist_gets(void *proplist, const char *key);
const char *pa_strerror(int error);

void *pa_stream_new(void *context, const char *name, const pa_sample_spec *spec, const pa_channel_map *map);
int pa_stream_connect_record(void *stream, const char *device, const pa_buffer_attr *buffer, int flags);
int pa_stream_connect_playback(void *stream, const char *device, const pa_buffer_attr *buffer, int flags, void *volume,
                               void *synchronised);
int pa_stream_get_state(void *stream);
void *pa_stream_cork(void *stream, int pause, void *callback, void *user);
void pa_stream_set_read_callback(void *stream, void *callback, void *user);
void pa_stream_set_write_callback(void *stream, void *callback, void *user);
void pa_stream_set_underflow_callback(void *stream, void *callback, void *user);
int pa_stream_peek(void *stream, const void **data, size_t *bytes);
int pa_stream_drop(void *stream);
int pa_stream_begin_write(void *stream, void **data, size_t *bytes);
int pa_stream_write(void *stream, const void *data, size_t bytes, void *release, int64_t offset, int seek);
void pa_stream_unref(void *stream);
""")


@cache
def library() -> Any:
    """Raises OSError where it is not installed."""
    return ffi.dlopen("libpulse.so.0")


def text(string: Any) -> str:
    return str(ffi.string(string).decode(errors="replace")) if string else ""
