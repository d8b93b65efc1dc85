"""Tunes the learning rate and the weight decay with Optuna, which stops the trials that fall behind."""

import argparse

import optuna

import gradus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="whatever `gradus train` takes")
    parser.add_argument("--model", help="such as timm/resnet18.a1_in1k")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()

    def objective(trial: optuna.Trial) -> float:
        def report(epoch: gradus.Epoch) -> None:
            trial.report(epoch.val_accuracy or 0, epoch.epoch)
            if trial.should_prune():
                raise optuna.TrialPruned  # The run is saved, and this goes on to Optuna.

        run = gradus.train(
            options.data,
            model=options.model,
            epochs=options.epochs,
            optimizer={
                "name": "adamw",
                "learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
                "weight_decay": trial.suggest_float("weight_decay", 1e-4, 1e-1, log=True),
            },
            on_epoch=report,
        )
        trial.set_user_attr("run", str(run))
        return float(run.scores["accuracy"])

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, options.trials)
    # The best of many scores flatters its run: score that again on pictures that chose nothing.
    print(f"best: {study.best_value:.2%} with {study.best_params}, in {study.best_trial.user_attrs['run']}")


if __name__ == "__main__":
    main()
