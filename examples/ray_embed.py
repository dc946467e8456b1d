"""Embeds each line of text files with Ray Data, and writes Parquet files of `text` and `embedding`.

    pip install ".[models]" "ray[data]"
    python examples/ray_embed.py sentence-transformers/all-MiniLM-L6-v2 examples/sentences.txt embeddings

It starts Ray on this machine. To use a cluster, set RAY_ADDRESS, and give paths that every node can reach.
"""

import argparse
import os

import ray
import wgflash


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a folder, or a Hugging Face name")
    parser.add_argument("texts", help="a file, or a folder of files, with one text a line")
    parser.add_argument("output", help="a folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=1024, help="texts that a worker takes at once")
    parser.add_argument("--gpus", type=float, default=0, help="for each worker, which then goes to a node with a GPU")
    arguments = parser.parse_args()

    ray.init(include_dashboard=False)
    # A worker takes whole blocks, so one large file must be cut for all to have work.
    lines = ray.data.read_text(arguments.texts).repartition(target_num_rows_per_block=arguments.batch_size)
    # Each worker is a process that opens its own device, and loads the model once.
    embedded = lines.map_batches(
        wgflash.Encoder,
        fn_constructor_args=[os.path.abspath(arguments.model) if os.path.isdir(arguments.model) else arguments.model],
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        batch_size=arguments.batch_size,
        num_cpus=0.5,  # the GPU does the work, and reading and writing need cores too
        num_gpus=arguments.gpus,
    )
    embedded.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
