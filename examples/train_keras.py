"""Trains a small classifier on a dataset with train and val splits: python examples/train_keras.py demo/out"""

import sys

import keras
from shardwright.reader import open_dataset


def train(folder: str, epochs: int = 12) -> float:
    training, validation = open_dataset(folder, "train"), open_dataset(folder, "val")
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Rescaling(1 / 255),
            keras.layers.Conv2D(8, 5, strides=2, activation="relu"),
            keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(len(training.class_names), activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(
        training.to_tf(batch_size=16, shuffle=True, as_supervised=True),
        validation_data=validation.to_tf(batch_size=16, as_supervised=True),
        epochs=epochs,
        shuffle=False,  # to_tf does that
        verbose=2,
    )
    return history.history["val_accuracy"][-1]


if __name__ == "__main__":
    print(f"Validation accuracy: {train(sys.argv[1]):.0%}")
