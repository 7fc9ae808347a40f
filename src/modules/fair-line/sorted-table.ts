/** A chunk with this many rows is split in two, so that an insert moves only a few kilobytes. */
const MAX_ROWS = 1024;
/** A full chunk grows by this many rows. */
const SPARE_ROWS = 64;

interface Chunk {
  words: BigUint64Array;
  rows: number;
}

/** The first index below `length` that is not `isBefore`. */
function search(length: number, isBefore: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Rows of `width` unsigned 64-bit words, sorted by the first word, which is a unique key. A row takes little more than its words. */
export class SortedTable {
  size = 0;
  /** In order, and none is empty. */
  private readonly chunks: Chunk[] = [];

  constructor(private readonly width: number) {}

  /** Adds the row, or replaces the one with its key. Returns the row that it replaced. */
  put(row: [key: bigint, ...rest: bigint[]]): BigUint64Array | undefined {
    const { width, chunks } = this;
    if (chunks.length === 0) chunks.push({ words: new BigUint64Array(0), rows: 0 });
    const { at, index, isFound } = this.find(row[0]);
    const chunk = chunks[at] as Chunk;
    const old = isFound ? chunk.words.slice(index * width, (index + 1) * width) : undefined;
    if (!isFound) this.makeRoom(chunk, index);
    chunk.words.set(row, index * width);
    if (chunk.rows === MAX_ROWS) {
      const rows = MAX_ROWS / 2;
      const [lower, upper] = [chunk.words.slice(0, rows * width), chunk.words.slice(rows * width)];
      chunks.splice(at, 1, { words: lower, rows }, { words: upper, rows });
    }
    return old;
  }

  delete(key: bigint): void {
    const { at, index, isFound } = this.find(key);
    if (!isFound) return;
    const chunk = this.chunks[at] as Chunk;
    chunk.words.copyWithin(index * this.width, (index + 1) * this.width, chunk.rows * this.width);
    this.size--;
    if (--chunk.rows === 0) this.chunks.splice(at, 1);
  }

  countBefore(key: bigint): number {
    const { at, index } = this.find(key);
    let count = index;
    for (let i = 0; i < at; i++) count += (this.chunks[i] as Chunk).rows;
    return count;
  }

  /** The chunk and the row at which the key is, or would be inserted. */
  private find(key: bigint): { at: number; index: number; isFound: boolean } {
    const { width, chunks } = this;
    const at = search(chunks.length - 1, (i) => ((chunks[i + 1] as Chunk).words[0] as bigint) <= key);
    const chunk = chunks[at];
    if (!chunk) return { at, index: 0, isFound: false };
    const index = search(chunk.rows, (i) => (chunk.words[i * width] as bigint) < key);
    return { at, index, isFound: index < chunk.rows && chunk.words[index * width] === key };
  }

  private makeRoom(chunk: Chunk, index: number): void {
    const { width } = this;
    if (chunk.words.length === chunk.rows * width) {
      const words = new BigUint64Array((chunk.rows + SPARE_ROWS) * width);
      words.set(chunk.words);
      chunk.words = words;
    }
    chunk.words.copyWithin((index + 1) * width, index * width, chunk.rows * width);
    chunk.rows++;
    this.size++;
  }
}
