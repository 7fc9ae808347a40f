import { tuneV8 } from '../../src/platform/tune-v8.js';

tuneV8();
