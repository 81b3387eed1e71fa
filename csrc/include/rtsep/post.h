/* The learned post-filter. */
#pragma once

#include "rtsep/common.h"
