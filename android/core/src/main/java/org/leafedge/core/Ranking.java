package org.leafedge.core;

/** Gives boxes best first, and equal ones in their order. A heap, as the JDK's sorts allocate. */
final class Ranking {
  private Boxes boxes;
  private int[] heap = new int[0];
  private int size;

  void start(Boxes boxes) {
    this.boxes = boxes;
    size = boxes.size();
    if (heap.length < size) heap = new int[2 * size];
    for (int i = 0; i < size; i++) heap[i] = i;
    for (int i = size / 2 - 1; i >= 0; i--) sink(i);
  }

  boolean hasNext() {
    return size > 0;
  }

  int next() {
    int best = heap[0];
    heap[0] = heap[--size];
    sink(0);
    return best;
  }

  private void sink(int at) {
    int box = heap[at];
    for (int child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
      if (child + 1 < size && isBetter(heap[child + 1], heap[child])) child++;
      if (!isBetter(heap[child], box)) break;
      heap[at] = heap[child];
    }
    heap[at] = box;
  }

  private boolean isBetter(int box, int other) {
    double lead = boxes.score(box) - boxes.score(other);
    return lead > 0 || lead == 0 && box < other;
  }
}
