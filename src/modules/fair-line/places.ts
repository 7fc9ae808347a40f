/** Past this many, sorting everything beats finding a gap for each. */
const MAX_INSERTS = 200;

/** A bag of places that can say how many come before a given one. Nothing is sorted until that is asked. */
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
