/* The C core's public interface. cffi reads these headers too, in this order, so they hold declarations only.
 *
 * A create function returns NULL when memory runs out. Nothing else on the audio path allocates, locks or
 * prints. An object belongs to one thread at a time unless its comment says otherwise.
 */
#pragma once

#include "rtsep/common.h"
#include "rtsep/post.h"
#include "rtsep/stream.h"

#include "rtsep/echo.h"
#include "rtsep/live.h"
