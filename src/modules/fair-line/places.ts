/** Above this many new places, sorting the whole list is faster than inserting each one. */
const MAX_INSERTS = 200;

/** A multiset of places that counts how many come before a given place. It sorts only when it must count. */
export class Places {
  private sorted: string[] = [];
  private unsorted: string[] = [];

  add(place: string): void {
    this.unsorted.push(place);
  }

  countBefore(place: string): number {
    if (this.unsorted.length > 0) this.sort();
    return this.indexFor(place);
  }

  private sort(): void {
    if (this.unsorted.length > MAX_INSERTS) this.sorted = this.sorted.concat(this.unsorted).sort();
    else for (const place of this.unsorted) this.sorted.splice(this.indexFor(place), 0, place);
    this.unsorted = [];
  }

  private indexFor(place: string): number {
    let [low, high] = [0, this.sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.sorted[middle] as string) < place) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
