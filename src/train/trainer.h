// The one training loop.
#pragma once
#include "kernels/device.h"
#include "net/net.h"

typedef struct few_trainer few_trainer;

/// Adds every setting of the network, the loop, and each regulariser, optimiser and augmentation.
void few_training_options(few_option_table *table);

/// The settings that the loop's callers need too.
typedef struct {
    size_t seed;
    size_t patience; ///< "early-stopping": if not 0, the trainer needs held-out samples.
    double held_out; ///< "held-out": the share of the samples to set aside for that.
} few_training_plan;
extern const few_option few_training_plan_options[];

/// Labels are class numbers. All of it must outlive the trainer.
typedef struct {
    const few_inputs *inputs;
    const int32_t *labels;
    const few_inputs *held_out; ///< May be NULL. Scored after each epoch, and never trained on.
    const int32_t *held_out_labels;
    const float *class_weights; ///< [classes]. NULL weighs all alike.
} few_training_data;

/// Means over one epoch's batches, as they were trained on. The held-out figures are NaN if there
/// are no such samples.
typedef struct {
    double steps, lr, loss, penalty, error, held_out_loss, held_out_error;
} few_epoch;

typedef struct {
    size_t steps, total_steps; ///< The total is the whole schedule's.
    size_t clipped_steps;      ///< On which FC_Reg's gradient was clipped, as of the last epoch.
    bool finished;             ///< The schedule ended, or early stopping ended it.
    size_t epochs;             ///< Finished ones, each with a row in `history`.
    size_t best_epoch;         ///< 1-based: the one that early stopping keeps. 0 without it.
    const few_epoch *history;  ///< Valid until the trainer's next call.
} few_training_state;

/// Starts from the weights in `net`. The device, the network and the settings must outlive it.
few_status few_trainer_new(few_device *device, few_net *net, const few_training_data *data,
                           const few_settings *settings, few_trainer **out, few_error *err);
void few_trainer_free(few_trainer *trainer); ///< Accepts NULL.

/// Makes one update. Fails with FEW_ERR_NUMERIC at the end of an epoch that diverged.
few_status few_trainer_step(few_trainer *trainer, few_error *err);
few_training_state few_trainer_state(const few_trainer *trainer);
/// Copies the last update's gradients, laid out like few_net_values(). They are
/// without weight decay, and after K-FAC's preconditioning.
void few_trainer_gradients(const few_trainer *trainer, float *gradients);

/// Stores the weights to deliver in the network: the latest, their average, or the best on the
/// held-out samples. It may be called after any step, does not disturb the training, and fails
/// rather than deliver a weight that is not finite.
few_status few_trainer_deliver(few_trainer *trainer, few_error *err);

/// Saves, after any step, all that a new trainer with the same data and settings needs in order to
/// go on bit for bit.
few_status few_trainer_save(const few_trainer *trainer, few_container *container, few_error *err);
few_status few_trainer_restore(few_trainer *trainer, const few_container *container,
                               few_error *err);
