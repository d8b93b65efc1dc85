#pragma once

#include "gradus/error.h"
#include "gradus/graph.h"
#include "gradus/init.h"
#include "gradus/nn.h"
#include "gradus/ops.h"
#include "gradus/optim.h"
#include "gradus/session.h"
#include "gradus/tensor.h"
#include "gradus/tensorboard.h"
