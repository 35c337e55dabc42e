"""Reordering a batch's positions into tiles, so that the positions that JS compares are processed together."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .targets import LossTargets


class Tile(NamedTuple):
    """Consecutive positions of a layout: `clean_count` clean ones, then the twin positions that JS compares them with.

    Positions that JS does not use form tiles whose `twin_count` is 0, whichever side they are from.
    """

    clean_count: int
    twin_count: int
    is_pooled: bool = False

    @property
    def size(self) -> int:
        return self.clean_count + self.twin_count


class TileLayout(NamedTuple):
    """Each tensor has one entry for each position, in the order of `tiles`."""

    tiles: list[Tile]
    # Indices into `LossTargets.target_ids`.
    positions: Tensor
    row_indices: Tensor
    # 0 for clean, 1 for twin.
    sides: Tensor
    # A row's JS is the sum of its positions' divergences from the mixture, each divided by this.
    js_divisors: Tensor
    # [position_count, 2] The weight of a position's cross-entropy, and of its divergence.
    token_weights: Tensor


def build_tile_layout(targets: LossTargets, max_tile_size: int) -> TileLayout:
    """Return the layout, on the CPU. A pooled row is one tile, even if it exceeds `max_tile_size` positions."""
    lengths, aligned_positions, is_pooled, token_weights = (column.cpu() for column in targets[1:])
    sequence_indices = torch.repeat_interleave(lengths.flatten())
    row_indices, sides = sequence_indices // 2, sequence_indices % 2
    in_pooled_row, clean_positions = is_pooled[row_indices], aligned_positions[:, 0]
    pair_counts = token_weights.new_zeros(len(lengths))
    pair_counts.index_add_(0, row_indices[clean_positions], token_weights[clean_positions])
    js_divisors = 2 * torch.where(in_pooled_row, lengths[row_indices, sides], pair_counts[row_indices]).clamp_min(1)
    token_weights = torch.column_stack([token_weights, token_weights.masked_fill(in_pooled_row, 1)])

    is_unpaired = ~in_pooled_row
    is_unpaired[aligned_positions] = False
    pair_groups = aligned_positions.split(max(1, max_tile_size // 2))
    unpaired_groups = is_unpaired.nonzero().flatten().split(max(1, max_tile_size))
    groups = [(Tile(len(pairs), len(pairs)), pairs.T.flatten()) for pairs in pair_groups]
    groups += [(Tile(len(unpaired), 0), unpaired) for unpaired in unpaired_groups]
    for row_index in is_pooled.nonzero().flatten().tolist():
        clean_count, twin_count = lengths[row_index].tolist()
        groups.append((Tile(clean_count, twin_count, is_pooled=True), (row_indices == row_index).nonzero().flatten()))
    positions = torch.cat([tile_positions for _, tile_positions in groups])
    columns = (column[positions] for column in (row_indices, sides, js_divisors, token_weights))
    return TileLayout([tile for tile, _ in groups if tile.size], positions, *columns)


def group_into_chunks(tiles: list[Tile], max_chunk_size: int) -> Iterator[list[Tile]]:
    """Yield consecutive tiles with at most `max_chunk_size` positions in total, or one tile that is larger."""
    chunk: list[Tile] = []
    chunk_size = 0
    for tile in tiles:
        if chunk and chunk_size + tile.size > max_chunk_size:
            yield chunk
            chunk, chunk_size = [], 0
        chunk.append(tile)
        chunk_size += tile.size
    yield chunk
