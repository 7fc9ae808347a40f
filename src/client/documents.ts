export * from './generated.js';

export interface Line {
  itemId: string;
  quantity: number;
}
