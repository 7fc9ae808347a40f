import type { SaleRecord } from '../../modules/catalog/index.js';
import type { SaleWriter } from './sale-writer.js';
import type { Reading } from './text-file.js';

/** Brings one CSV file into a sale, and returns the lines that say what changed. */
export type Import = (request: {
  writer: SaleWriter;
  sale: SaleRecord;
  path: string;
  reading: Reading;
  /** Whether to remove what the file leaves out. */
  replace?: boolean;
}) => Promise<string[]>;
