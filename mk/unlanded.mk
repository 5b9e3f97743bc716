$(LIBRARY_OBJECTS): INCLUDES += -include passes/unlanded.h
